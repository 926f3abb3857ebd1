from tenderhall_base.llm.prompt_renderer import Prompts

prompts = Prompts("tenderhall_memory_core")
