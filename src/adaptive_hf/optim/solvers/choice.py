"""Choose the solver of a Levenberg-Marquardt step, from the sizes of its system alone."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from adaptive_hf.errors import UnsupportedError
from adaptive_hf.optim.curvature.flat import length
from adaptive_hf.optim.curvature.output_loss import OutputLoss
from adaptive_hf.optim.curvature.rows import Rows
from adaptive_hf.optim.model.batches import batch_size
from adaptive_hf.optim.model.network import Outputs
from adaptive_hf.optim.model.objective import Objective
from adaptive_hf.optim.model.routes import Route
from adaptive_hf.optim.solvers.by_products import ByCG, ByColumns, Memory
from adaptive_hf.optim.solvers.by_rows import ByParameters, ByResiduals, LeastSquares
from adaptive_hf.optim.solvers.damped import Solver
from adaptive_hf.options import LevenbergMarquardtOptions

BY_ROWS: dict[str, Callable[[LeastSquares], Solver]] = {
    "parameter": ByParameters,
    "residual": ByResiduals,
}
BYTES = 8
COPIES = 4  # of a matrix that are held at worst, between TensorFlow and LAPACK
PIECE = 2**18  # entries of J that are computed together, so that they stay in the cache
FEWEST_ROWS, FEWEST_STREAMED_ROWS = 32, 512
# An exact step may cost several truncated ones, and BLAS multiplies far faster than a network.
ROWS_PER_CG_ITERATION = 40
COLUMNS_PER_CG_ITERATION = 2


@dataclass(frozen=True)
class Sizes:
    weights: int
    examples: int = 0  # and so no rows of J, where they cannot be taken example by example
    width: int = 0  # outputs of each example

    @property
    def rows(self) -> int:
        return self.examples * self.width

    def memory(self, solver: str, keeps_rows: bool = False) -> int:
        """Return the bytes that the matrices of a dense solver take."""
        order = self.rows if solver == "residual" else self.weights
        held = self.rows if keeps_rows or solver == "residual" else FEWEST_STREAMED_ROWS
        entries = min(held, self.rows) * self.weights + self.rows * self.width
        return BYTES * COPIES * (order**2 + (0 if solver == "columns" else entries))

    def piece(self, keeps_rows: bool, chunk_size: int | None) -> int:
        """Return how many rows to compute together. Each holds the activations of an example."""
        fewest = FEWEST_ROWS if keeps_rows else FEWEST_STREAMED_ROWS
        most = chunk_size or max(self.examples, FEWEST_ROWS)
        return min(max(PIECE // self.weights, fewest), most)


def solver_for(
    objective: Objective,
    outputs: Outputs,
    memory: Memory,
    route: Route,
    options: LevenbergMarquardtOptions,
) -> Solver:
    sizes = Sizes(length(objective.weights))
    if route.by_example:
        _, effects = objective.network(objective.weights)  # a graph keeps only what is used of it
        loss = OutputLoss(objective, outputs, effects)
        sizes = Sizes(sizes.weights, batch_size(objective.network.x), loss.width)
    name = choose(sizes, options)
    if name == "cg":
        return ByCG(objective, memory, options, route.xla)
    if name == "columns":
        return ByColumns(objective, route.xla)
    kept = sizes.memory(name, keeps_rows=True) <= options.max_memory
    piece = sizes.piece(kept, options.chunk_size)
    make_rows = partial(Rows, objective, loss, piece=piece, kept=kept, xla=route.xla)
    return BY_ROWS[name](LeastSquares(objective, outputs, effects, loss, make_rows))


def choose(sizes: Sizes, options: LevenbergMarquardtOptions) -> str:
    """Return the name of an exact solver that fits in memory and pays, or else "cg"."""
    if options.solver != "auto":
        _check(options.solver, sizes, options.max_memory)
        return options.solver
    iterations = options.cg_iterations
    smaller = "residual" if sizes.rows < sizes.weights else "parameter"
    order = min(sizes.rows, sizes.weights)
    paying = {
        smaller: 0 < order * sizes.width <= ROWS_PER_CG_ITERATION * iterations,
        "columns": sizes.weights <= COLUMNS_PER_CG_ITERATION * iterations,
    }
    fitting = (it for it, pays in paying.items() if pays and sizes.memory(it) <= options.max_memory)
    return next(fitting, "cg")


def _check(solver: str, sizes: Sizes, limit: float) -> None:
    if solver in BY_ROWS and not sizes.rows:
        raise UnsupportedError(
            f'solver="{solver}" needs examples that do not affect each other, in dense batches, '
            'and a loss that reads nothing but the outputs. Use solver="auto".'
        )
    if solver != "cg" and (needed := sizes.memory(solver)) > limit:
        raise UnsupportedError(
            f'solver="{solver}" would take {needed:.3g} bytes, but `max_memory` is {limit:.3g}. '
            'Raise it, or use solver="auto".'
        )
