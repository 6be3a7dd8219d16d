"""Where state lives, the stage cache, and writes that are whole or not at all."""
