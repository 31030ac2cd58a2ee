"""Mathematics on graphs of real numbers: values, simplification, derivatives and bounds."""
