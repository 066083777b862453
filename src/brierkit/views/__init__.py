"""Ways to show findings. A view formats figures and never computes one."""
