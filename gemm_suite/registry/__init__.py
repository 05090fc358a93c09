"""Every stage and reference, behind one interface."""
