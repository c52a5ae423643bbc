"""The kinds of answer, each of which `analysis.answer.find` may return."""
