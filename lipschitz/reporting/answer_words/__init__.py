"""The words of a study's answer. `whole.sentences` joins those of each kind."""
