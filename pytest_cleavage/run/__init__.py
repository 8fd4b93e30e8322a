"""From settings to results: the plan, its shards and devices, and gathering them."""
