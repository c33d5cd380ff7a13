"""What the Snakemake rules ask and run."""
