"""From a study to jobs, and to the files that Snakemake asks for."""
