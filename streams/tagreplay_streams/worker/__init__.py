"""The engine and the evaluator as Faust agents."""
