"""The parts of `engines.compare`: making up inputs, telling what a run proves, and measuring differences."""
