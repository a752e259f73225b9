"""Read back what a plot drew."""

from itertools import combinations


def curve(ax, label):
    (line,) = [line for line in ax.lines if line.get_label().startswith(label)]
    return line.get_xydata().T


def legend_texts(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def assert_legible(ax, has_axis_labels=True):
    """Both axes have labels, and no text leaves the figure or runs into another."""
    assert not has_axis_labels or (ax.get_xlabel() and ax.get_ylabel())
    ax.figure.figure.draw_without_rendering()  # the whole figure, if this is a part of one
    texts = [ax.title, ax.xaxis.label, ax.yaxis.label, *ax.texts]
    texts += ax.get_legend().get_texts() if ax.get_legend() else []
    for axis in (ax.xaxis, ax.yaxis, *(child.xaxis for child in ax.child_axes)):
        low, high = sorted(axis.get_view_interval())
        ticks = zip(axis.get_majorticklocs(), axis.get_majorticklabels(), strict=True)
        texts += [text for at, text in ticks if low <= at <= high]
    boxes = [(text.get_text(), text.get_window_extent()) for text in texts if text.get_text()]
    for text, box in boxes:
        assert all(ax.figure.bbox.contains(*corner) for corner in box.corners()), text
    for (text, box), (other, other_box) in combinations(boxes, 2):
        assert not box.overlaps(other_box), (text, other)
