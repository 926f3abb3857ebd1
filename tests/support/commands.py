"""The command line's tree, without running any of it."""

import typer

from tenderhall.cli import app


def every_command():
    """By the words that call it. Groups are among them."""

    def below(words, command, parent):
        yield " ".join(words), command
        if is_group(command):
            context = typer.Context(command, parent=parent)
            for name in command.list_commands(context):
                yield from below([*words, name], command.get_command(context, name), context)

    return dict(below(["tenderhall"], typer.main.get_command(app), None))


def is_group(command):
    return hasattr(command, "list_commands")


def arguments_of(command):
    return {each.metavar or each.name.upper(): each for each in command.params if each.param_type_name == "argument"}


def options_of(command):
    return [each for each in command.params if each.param_type_name == "option"]
