"""The book's pictures, by topic. Each function's docstring is its picture's alternative text."""

from gemm_lessons.errors import unknown
from gemm_lessons.figures.diagrams import (
    cuda_cores,
    formats,
    fusion,
    hopper,
    scheduling,
    tensor_cores,
    tools,
)
from gemm_lessons.figures.output import Output, picture

DIAGRAMS = {
    draw.__name__.strip("_").replace("_", " "): draw
    for topic in (cuda_cores, tensor_cores, scheduling, fusion, hopper, tools, formats)
    for draw in topic.DIAGRAMS
}


def diagram(name: str) -> Output:
    """One of the book's pictures. An unknown name lists them all."""
    if name not in DIAGRAMS:
        raise unknown("diagram", name, DIAGRAMS)
    return picture(DIAGRAMS[name]().svg(), DIAGRAMS[name].__doc__ or name)
