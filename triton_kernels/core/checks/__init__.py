"""Whether the arguments make sense at all, whatever the kernel."""
