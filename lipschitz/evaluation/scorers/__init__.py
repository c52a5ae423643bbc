"""One file for each family of measures. Every `Scorer` in this folder is found and used."""
