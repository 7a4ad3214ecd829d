"""What is checked on a proposal: leaks, LaTeX, similarity and the budget."""
