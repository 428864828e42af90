"""IR-to-IR passes and analyses. `pipeline` lists their order."""
