"""The controller process: it walks the trials that an optimizer asks for."""
