"""Kernels, what they need, and a kernel's plan for one problem."""

from . import needs, schedules
from .config import Config
from .plan import ChooseConfig, Kernel, Plan

__all__ = ["ChooseConfig", "Config", "Kernel", "Plan", "needs", "schedules"]
