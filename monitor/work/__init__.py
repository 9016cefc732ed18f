"""The workers' two queues: checks, which keep alerts and decisions current, and reports."""
