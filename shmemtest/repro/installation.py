"""Turns a backend's build and launch commands into shell text that works on any installation."""

import os
import re
import shlex
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

from shmemtest.backends.base import Settings
from shmemtest.backends.recipe import Recipe
from shmemtest.redaction import marked, marked_secrets, shell_word

_RELATIVE_PATH = re.compile(r"(?<![^\s=:,])(-[IL])?([^\s=:,/]+/[^\s=:,]*)")


class Commands:
    """A recipe's commands and environment, with shell variables in place of local paths.

    `typed` names the variables that the user gave, whose values stay as they are.
    """

    def __init__(self, recipe: Recipe, typed: Collection[str] = ()) -> None:
        self._homes = recipe.homes
        self.tools: dict[str, str] = {}
        """Maps the variables for the compiler and the launcher to their names on the PATH."""
        self.here: dict[str, str] = {}
        """Maps those variables, and those for folders, to their paths in this installation."""
        self.environment: dict[str, str] = {}
        self.local: dict[str, str] = {}
        """Variables of the environment that only make sense in this installation."""
        build, launcher, launch = map(marked, (recipe.build, recipe.launcher, recipe.launch))
        self.secrets = marked_secrets([*build, *launcher, *launch])
        """The variables that stand for the commands' secrets, with their values."""
        self.build, self.launcher = self._command(build), self._command(launcher)
        self.launch = " ".join(map(self._word, launch))
        for name, value in recipe.environment.items():
            self._variable(name, value, typed=name in typed)

    @property
    def homes(self) -> list[str]:
        """The variables that must name a folder."""
        return [name for name in self.here if name in self._homes]

    @property
    def off_path(self) -> dict[str, str]:
        """The variables of `here` whose values run.sh would not find through the PATH."""
        found = {name: shutil.which(tool) for name, tool in self.tools.items()}
        return {name: path for name, path in self.here.items() if found.get(name) != path}

    def _command(self, words: Sequence[str]) -> str:
        if not words or not words[0].startswith("/"):
            return " ".join(map(self._word, words))
        tool = Path(words[0]).name
        name = "CXX" if "++" in tool else re.sub(r"\W|^(?=\d)", "_", tool, flags=re.ASCII).upper()
        if name in self.here:
            name += "_2"
        self.tools[name], self.here[name] = tool, words[0]
        return " ".join((f'"${name}"', *map(self._word, words[1:])))

    def _word(self, word: str) -> str:
        for name in self.tools:
            if word == self.here[name]:  # Python both checks a script and runs it
                return f'"${name}"'
        for name, home in self._homes.items():
            if found := re.fullmatch(f"(-[A-Za-z]+|){re.escape(home)}(/.*|)", word):
                self.here[name] = home
                return f'{found[1]}"${name}"{found[2] and shell_word(found[2])}'
        return shell_word(_by_name(word))

    def _variable(self, name: str, value: str, *, typed: bool) -> None:
        program, space, rest = value.partition(" ")
        if typed:
            self.environment[name] = shlex.quote(value)
        elif name == "LD_LIBRARY_PATH":
            folders = [word for word in map(self._word, value.split(":")) if word.startswith('"$')]
            self.environment[name] = ":".join(folders) + f'"${{{name}:+:${name}}}"'
            if len(folders) <= value.count(":"):
                self.local[name] = shlex.quote(value)
        elif _by_name(program).startswith("/"):
            self.local[name] = shlex.quote(value)
        else:
            self.environment[name] = shlex.quote(_by_name(program) + space + rest)


def anchored(settings: Settings) -> Settings:
    """Makes the settings' relative paths absolute, since run.sh works in a folder of its own."""

    def command(line: str | None) -> str | None:
        try:
            words = shlex.split(line or "")
        except ValueError:  # the backend says what is wrong with it
            return line
        moved = list(map(_absolute, words))
        return line if moved == words else shlex.join(moved)

    options = {k: command(v) or v if k == "cc" else v for k, v in settings.options.items()}
    env = {name: _absolute(value) for name, value in settings.env.items()}
    return Settings(options, command(settings.launcher), command(settings.wrap), env)


def _absolute(word: str) -> str:
    def found(match: re.Match[str]) -> str:
        flag, path = match.groups("")
        return flag + os.path.abspath(path) if os.path.exists(path) else match[0]

    return _RELATIVE_PATH.sub(found, word)


def _by_name(word: str) -> str:
    """Returns a program's bare name if the PATH leads to it, and otherwise the word as it is."""
    name = Path(word).name
    return name if word.startswith("/") and shutil.which(name) == word else word
