"""Speed, memory and recipes: the runs behind the results page."""
