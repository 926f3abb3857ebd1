from tenderhall_base.llm.prompts import Prompts

prompts = Prompts("tenderhall_memory_core")
