"""Records the collectives of torch.distributed. It needs only the standard library, since the
Python that `wattline run` starts may have no wattline."""
