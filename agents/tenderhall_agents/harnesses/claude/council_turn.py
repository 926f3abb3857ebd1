"""A turn of the council through Claude Code, which has no tools and our system prompt in place of its own."""

from tenderhall_agents.harnesses.claude.stream import answer_in
from tenderhall_agents.harnesses.protocol import Question
from tenderhall_base.wire.agents.chat_models import Answer


def answer(question: Question, command: list[str], variables: dict[str, str]) -> Answer:
    request = question.request
    (question.scratch / "system.md").write_text(question.system_prompt, encoding="utf-8")
    options = {
        "--output-format": "json",
        "--model": request.model.model,
        "--permission-mode": "dontAsk",
        "--tools": "",
        "--setting-sources": "",
        "--system-prompt-file": str(question.scratch / "system.md"),
        "--max-turns": "1",
        "--max-budget-usd": f"{max(request.budget_usd, 0.000001):.6f}",
    }
    argv = [*command, *(word for option in options.items() for word in option)]
    variables = variables | {"CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(request.max_tokens)}
    ended, stdout, stderr = question.put_to(argv, variables, request.prompt)
    if (answer := answer_in(stdout)) and not ended.timed_out:
        return answer
    return Answer(problem=question.unanswered(ended, stderr), was_cut_off=ended.timed_out)
