// Playing through a game of the report or of a case file, and moving between the parts of the page.

function reveal(id) {
  for (const part of document.querySelectorAll("main")) part.hidden = part.id !== id;
}

// A game opens on its first telling move, or else on its first match with the engine, or else at its end.
function openingPly(game) {
  const telling = game.plies.findIndex(ply => ply.mark === "!") + 1;
  return telling || (game.matches[0] ?? game.plies.length);
}

// Return the game with a comment on each match that has none of its own.
function withMatchComments(game) {
  const commented = (ply, at) => {
    const needsComment = game.matches.includes(at + 1) && ply.mark !== "!";
    if (!needsComment) return ply;
    return { ...ply, comment: ["In the sweep, this move matched the engine.", ply.comment].filter(Boolean).join(" ") };
  };
  return { ...game, plies: game.plies.map(commented) };
}

function showSweptGame(game, firstPly) {
  const key = game.matches.length ? " Those moves are underlined." : "";
  byId("matches").textContent = `${gameName(game.number)}. ${game.aboutMatches}${key}`;
  showGame(byId("game"), withMatchComments(game), firstPly ?? openingPly(game));
  const moves = byId("game").querySelectorAll(".move");
  for (const ply of game.matches) moves[ply - 1].classList.add("match");
}

// Show the part of the page that the address names, so that the browser's Back button works.
// An address is such as "#game-3-24". `showOther` shows any part but a game, given the words of the address.
// `addressOfOwner` gives the way back from a game.
function followTheAddress({ showOther, addressOfOwner }) {
  const scrolls = new Map();
  let address;

  function follow() {
    scrolls.set(address, scrollY);
    address = location.hash.slice(1);
    const [kind, place, ply] = address.split("-");
    const game = kind === "game" ? DATA.games[place] : null;
    if (game) {
      reveal("viewer");
      byId("back").href = addressOfOwner(Number(place));
      showSweptGame(game, ply ? Number(ply) : null);
      scrollTo(0, 0);
    } else {
      showOther(kind, Number(place));
      scrollTo(0, scrolls.get(address) ?? 0);
    }
  }

  history.scrollRestoration = "manual";
  addEventListener("hashchange", follow);
  follow();
}
