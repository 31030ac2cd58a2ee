"""Pipeline scheduling: from a graph of integer primitives to a pipeline that meets a clock.

`scheduler.py` lists the passes, and `pipeline.py` defines their result.
"""
