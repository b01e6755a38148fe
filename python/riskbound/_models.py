"""PyTorch modules and scikit-learn classifiers as ONNX, each with a way to check that export."""

import copy
import io
import json
import logging
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any
from unittest import mock

import numpy as np
from numpy.typing import NDArray

from ._data import is_a, is_file
from ._native import InputError, Probes, is_supported

# The functions that show Python a value of the data, and of which the tracer does not warn.
SILENT_IN_A_TRACE = {"equal", "allclose", "is_nonzero"}


@dataclass(frozen=True)
class Export:
    """A model's ONNX, and the scores of its original."""

    name: str
    onnx: bytes
    scores: Callable[[NDArray[np.float32]], NDArray[Any]]

    def verify(self, probes: Probes) -> None:
        """Raises unless the original agrees with riskbound's forward pass."""
        shape, values = probes.points()
        points = np.frombuffer(values, np.float32).reshape(shape).copy()
        with _foreign(f"<{self.name}>: it cannot be compared with its export"):
            scores = self.scores(points).reshape(len(points), -1)
        probes.check((len(scores), scores.shape[1]), scores.ravel().tolist())


def is_estimator(model: Any) -> bool:
    return is_a(model, "sklearn.base", "BaseEstimator")


def feature_names(model: Any) -> tuple[str, ...] | None:
    names = getattr(model, "feature_names_in_", None) if is_estimator(model) else None
    return None if names is None else tuple(names)


def export(model: Any, x: Any) -> Export:
    """Exports a model that takes the examples `x`."""
    name, is_module = type(model).__name__, is_a(model, "torch.nn", "Module")
    if not is_module and not is_estimator(model):
        raise InputError(
            f"<{name}>: a model is a torch.nn.Module, a scikit-learn classifier, or an ONNX file"
        )
    if is_file(x) and is_module:
        raise InputError(f"<{name}>: it needs the examples' shape, so give them and not a file")
    with _foreign(f"<{name}>: it cannot be exported to ONNX"):
        return _of_module(name, model, x.shape[1:]) if is_module else _of_estimator(name, model)


@contextmanager
def _foreign(failure: str) -> Iterator[None]:
    """Runs other libraries' code, whose warnings are not about what the user did."""
    exporter = logging.getLogger("torch.onnx")
    level = exporter.level
    exporter.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except Exception as error:
        root: BaseException = error
        while root.__cause__:
            root = root.__cause__
        raise InputError(f"{failure}: {str(root).strip().partition(chr(10))[0]}") from error
    finally:
        exporter.setLevel(level)


def _uncompiled() -> AbstractContextManager[Any]:
    """Undoes `torch.compile`, without the seconds that it takes to import the compiler."""
    torch = sys.modules["torch"]
    return (
        torch.compiler.set_stance("force_eager")
        if "torch._dynamo" in sys.modules
        else nullcontext()
    )


def _of_module(name: str, module: Any, shape: tuple[int, ...]) -> Export:
    import torch

    if isinstance(module, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel):
        module = module.module
    # Pruning and weight normalisation keep a computed tensor, which deepcopy refuses.
    attributes = (value for part in module.modules() for value in vars(part).values())
    computed = {id(t): t.detach().clone() for t in attributes if torch.is_tensor(t) and t.grad_fn}
    double = any(weights.dtype == torch.float64 for weights in module.parameters())
    dtype = torch.float64 if double else torch.float32
    frozen = copy.deepcopy(module, computed).to("cpu", dtype).eval()

    def scores(points: NDArray[np.float32]) -> NDArray[Any]:
        with torch.no_grad(), _uncompiled():
            return np.asarray(frozen(torch.from_numpy(points).to(dtype)).double())

    called = set()

    class Listener(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            called.add(getattr(func, "__name__", ""))
            return func(*args, **kwargs or {})

    # Data of the wrong shape fails here in one line, and in the exporter in a hundred.
    example = torch.zeros(1, *shape, dtype=dtype)
    with Listener(), torch.no_grad(), _uncompiled():
        output = frozen(example.clone())
    if not torch.is_tensor(output):
        frozen = _unpacked(frozen, output)
    trace = None if called & SILENT_IN_A_TRACE else _traced(frozen, example)
    return Export(name, trace or _compiled(frozen, example), scores)


def _unpacked(module: Any, output: Any) -> Any:
    """The module with only its scores as a result, where it is clear which part they are."""
    import torch

    key: str | int
    if isinstance(output, Mapping) and "logits" in output:
        key = "logits"
    elif isinstance(output, tuple) and "logits" in (fields := getattr(output, "_fields", ())):
        key = fields.index("logits")
    elif isinstance(output, tuple | list) and len(output) == 1:
        key = 0
    else:
        raise TypeError(
            f"it returns a {type(output).__name__} with no part named logits; "
            "wrap it in a module that returns only the class scores"
        )

    class Scores(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.whole = module

        def forward(self, x: Any) -> Any:
            return self.whole(x)[key]

    return Scores().eval()


def _traced(module: Any, example: Any) -> bytes | None:
    """The export from a trace, which takes milliseconds. `None` if it is of no use.

    The tracer warns where Python sees a value of the data, as in a branch. Folding constants
    would round batch normalisation into the weights, so operators on weights stay in a trace.
    """
    import torch

    file: Any = io.BytesIO()
    # A failure would print the whole graph, whatever `verbose` says.
    quiet = mock.patch.object(torch._C, "_jit_onnx_log", lambda *_: None, create=True)
    try:
        with warnings.catch_warnings(record=True) as heard, quiet, _uncompiled():
            warnings.simplefilter("always")
            torch.onnx.export(module, (example,), file, dynamo=False, do_constant_folding=False)
    except Exception:
        return None
    doubted = any(one.category.__name__ == "TracerWarning" for one in heard)
    onnx: bytes = file.getvalue()
    return onnx if not doubted and is_supported(onnx) else None


def _compiled(module: Any, example: Any) -> bytes:
    """The export that takes seconds. It refuses a branch on the data, and allows one on a shape."""
    import torch
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass
    from onnxscript import optimizer

    # Its optimiser would round batch normalisation into the weights, so only constants are folded.
    program = torch.onnx.export(module, (example,), dynamo=True, optimize=False, verbose=False)
    assert program is not None
    optimizer.fold_constants(program.model, input_size_limit=2**31, output_size_limit=2**31)
    optimizer.remove_unused_nodes(program.model)
    # Its stack traces would give the same weights another digest on each machine.
    ClearMetadataAndDocStringPass()(program.model)
    return bytes(program.model_proto.SerializeToString())


def _of_estimator(name: str, estimator: Any) -> Export:
    from skl2onnx import convert_sklearn
    from skl2onnx.common.data_types import FloatTensorType
    from sklearn.base import is_classifier
    from sklearn.compose import ColumnTransformer
    from sklearn.linear_model import SGDClassifier
    from sklearn.model_selection import TunedThresholdClassifierCV
    from sklearn.svm import LinearSVC
    from sklearn.utils.validation import check_is_fitted

    check_is_fitted(estimator)
    if not is_classifier(estimator):
        raise TypeError("it is not a classifier")
    parts = [estimator, *estimator.get_params(deep=True).values()]
    if any(isinstance(part, TunedThresholdClassifierCV) for part in parts):
        raise TypeError("the export would lose its tuned threshold")
    names, inputs = (
        feature_names(estimator),
        [("x", FloatTensorType([None, estimator.n_features_in_]))],
    )
    by_name = names is not None and any(isinstance(part, ColumnTransformer) for part in parts)
    if names and by_name:
        inputs = [(column, FloatTensorType([None, 1])) for column in names]
    # Without an entry, a LinearSVC in a pipeline is given an option that it does not take.
    options = {LinearSVC: {}, SGDClassifier: {"raw_scores": True}}
    onnx = convert_sklearn(estimator, name, inputs, options=options)
    if names:
        onnx.metadata_props.add(key="riskbound.features", value=json.dumps(names))

    def scores(points: NDArray[np.float32]) -> NDArray[Any]:
        x: Any = points.astype(np.float64)
        if by_name:
            import pandas

            x = pandas.DataFrame(x, columns=names)
        score = getattr(estimator, "decision_function", None) or estimator.predict_proba
        found = np.asarray(score(x)).reshape(len(x), -1)
        # Otherwise a claim about the scores would say nothing of `predict`.
        best = found.argmax(1) if found.shape[1] > 1 else (found[:, 0] > 0).astype(int)
        if (estimator.predict(x) != estimator.classes_[best]).any():
            raise ValueError("it does not predict the class with the highest score")
        return found

    return Export(name, onnx.SerializeToString(), scores)
