"""The type of arrays whose dtype and shape their documentation states."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
