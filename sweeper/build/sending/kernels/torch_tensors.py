"""This module describes PyTorch's tensors. Their pickles hold their memory's address, which differs after a restart."""

import hashlib
import sys
from typing import Any

from sweeper.build.sending.kernels.recipe import FirstForm, Recipe, is_a


def recipe_for(value: Any) -> Recipe | None:
    """Return the recipe for a tensor's memory. The rest of its own pickle, such as its shape, describes it well."""
    if not is_a(value, "TypedStorage", "UntypedStorage"):
        return None
    memory = getattr(value, "_untyped_storage", value)  # its public `untyped` warns
    if memory.device.type == "meta":
        return None
    torch = sys.modules["torch"]
    content = torch.empty(0, dtype=torch.uint8, device=memory.device).set_(memory).cpu().numpy()
    description = [str(getattr(value, "dtype", None)), str(memory.device), hashlib.sha256(content).digest()]
    return Recipe(reduction=None, description=description, first_form=FirstForm.NEVER)
