from tenderhall_base.templates import Prompts

prompts = Prompts(__package__)
