"""A first look at a table: what each column holds, whom it singles out, and a job to run."""
