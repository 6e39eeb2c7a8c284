"""The default network for inference."""

import pyarrow as pa
import torch

from ratingnet.beliefs import Estimates, about_both, about_each, before_any_move
from ratingnet.causal import CausalNetwork
from ratingnet.hardware import low_precision, plies_per_batch


class FastCausalNetwork:
    def __init__(self, network: CausalNetwork, device: torch.device) -> None:
        self._network, self._device = network.eval().to(device), device
        network.reader.to(low_precision(device))

    @torch.inference_mode()
    def __call__(self, games: pa.Table) -> Estimates:
        inputs = self._network.inputs(games).to(self._device)
        trajectories = torch.empty((int(inputs.plies.sum()) + 1, 2), device=self._device)
        by_game = torch.empty((4, len(games), 2), device=self._device)
        for chosen in inputs.by_length(plies_per_batch(self._device)):
            batch = inputs.batch(chosen)
            evidence, prior = self._network(batch), self._network.prior[batch["control"]]
            places = torch.where(batch["played"], batch["places"], -1)  # the spare last row
            trajectories[places] = about_both(evidence.so_far, prior[:, None]).mean
            whole = about_both(evidence.whole, prior)
            own = about_each(evidence.own, prior)
            mean, variance = before_any_move(prior)
            by_game[:, batch["rows"]] = torch.stack(
                [
                    whole.mean,
                    whole.variance.sqrt(),
                    own.mean,
                    torch.stack([mean, variance.sqrt()], 1),
                ]
            )
        return Estimates(trajectories[:-1].cpu().numpy(), *by_game.cpu().numpy())
