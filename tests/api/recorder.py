"""Seeing which operators a call runs."""

from torch.utils._python_dispatch import TorchDispatchMode


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []
        """Each one's name without its namespace, and its arguments."""
        self.full_names = set()

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        self.calls.append((operator.name().split("::")[1], arguments))
        self.full_names.add(operator.name())
        return operator(*arguments, **options or {})
