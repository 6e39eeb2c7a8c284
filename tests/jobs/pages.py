"""Reading our pages in a browser."""

import re

import chess
from playwright.sync_api import expect

WIDTHS = (390, 1024, 1366)


def placement(page):
    """The pieces as they are drawn, by their pixels."""
    is_flipped = "orientation-black" in page.locator(".board").get_attribute("class")
    board, pieces = page.locator("cg-board").bounding_box(), {}
    for piece in page.locator("cg-board piece").all():
        box, (colour, name) = piece.bounding_box(), piece.get_attribute("class").split()
        file, row = (round(8 * (box[axis] - board[axis]) / board["width"]) for axis in "xy")
        square = chess.square(7 - file, row) if is_flipped else chess.square(file, 7 - row)
        pieces[square] = chess.Piece(chess.PIECE_NAMES.index(name), colour == "white")
    return pieces


def assert_shows(page, board):
    page.evaluate("new Promise(requestAnimationFrame)")
    expect(page.locator("cg-board piece")).to_have_count(len(board.piece_map()))
    assert placement(page) == board.piece_map()


def hover_text(page, mark):
    """What the tooltip says while the pointer is on a mark of a chart."""
    page.mouse.move(0, 0)
    mark.hover()
    tooltip = page.locator("#vg-tooltip-element.visible")
    return " ".join(tooltip.inner_text().split())


def scrolls_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


def printed_sheets(page):
    return len(re.findall(rb"/Type /Page\b", page.pdf(format="A4")))
