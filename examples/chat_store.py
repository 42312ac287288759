"""The chat example's database: one row for each chat, in SQLite."""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field

from sse_core.llm import History

VERSION = 1  # of the table


@dataclass
class Chat:
    id: str
    revision: int = 0  # counts its saves
    history: History = field(default_factory=History)
    notices: dict[str, str] = field(default_factory=dict)  # how a message ended badly, by its id
    is_running: bool = False


class Store:
    """Its calls take about a millisecond, so they are not async. A remote database's should be."""

    def __init__(self, path: str) -> None:
        self._path = path
        with closing(sqlite3.connect(path)) as database:
            if database.execute("pragma user_version").fetchone()[0] > VERSION:
                raise sqlite3.DatabaseError("a newer release has written it")
            database.executescript(f"""
                create table if not exists chats
                    (id primary key, revision, history, notices, running);
                pragma user_version = {VERSION};
            """)

    def load(self, id: str) -> Chat:
        with closing(sqlite3.connect(self._path)) as database:
            row = database.execute("select * from chats where id = ?", [id]).fetchone()
        if not row:
            return Chat(id)
        return Chat(id, row[1], History.from_json(row[2]), json.loads(row[3]), bool(row[4]))

    def save(self, chat: Chat) -> None:
        """Raises if another request has saved this chat since it was loaded."""
        row = chat.id, chat.revision + 1, chat.history.to_json(), json.dumps(chat.notices)
        with closing(sqlite3.connect(self._path)) as database, database:
            database.execute(
                "delete from chats where id = ? and revision = ?", [chat.id, chat.revision]
            )
            database.execute("insert into chats values (?, ?, ?, ?, ?)", [*row, chat.is_running])
        chat.revision += 1
