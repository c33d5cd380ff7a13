"""The experiments, figures and chapter on Takashi Hasuike's lecture on gradient methods."""
