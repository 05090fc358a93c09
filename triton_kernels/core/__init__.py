"""What both back ends do between a call and its kernels. Not public.

A layer imports only those after it: functions, checks, select, plan, launch, problem.
"""
