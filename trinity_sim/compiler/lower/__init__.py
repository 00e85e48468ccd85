"""From a graph to tasks in running order, each with its kernel."""
