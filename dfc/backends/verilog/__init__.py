"""From a pipeline to hardware descriptions."""
