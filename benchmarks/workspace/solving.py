"""Finished runs, written without a model. Attempts share a pool of long replies, to save gigabytes."""

from collections import Counter, defaultdict

from django.db import connection
from django.utils import timezone

from benchmarks.workspace.prose import DOMAINS
from solver.bulk import insert_rows
from solver.jobs.tallies import Tally
from solver.models import Attempt, Problem, Reply, Run, Snapshot, Trace

# The exit, its attempts, its votes, and how often it is right.
_EXITS = [("ES", 2, 2, 0.9)] * 4 + [("MS", 5, 3, 0.7)] * 2 + [("HS", 10, 4, 0.5), ("fallback", 10, 2, 0.2)]
_FIELDS = (
    *("run_id", "problem_id", "repeat", "state", "tier", "domain", "answer", "correct"),
    *("attempt_count", "votes", "calls", "input_tokens", "output_tokens", "cards"),
)
_NUMBERS = " UNION ALL ".join(f"SELECT {n} AS n" for n in range(10))
# The last attempts give the trace's answer. Each of the others gives one of its own.
_ATTEMPTS = f"""
    INSERT INTO {Attempt._meta.db_table}
        (trace_id, number, tier, reply_id, guessed, reason, answer, correct, "group")
    SELECT id, n, CASE WHEN n < 2 THEN 'ES' WHEN n < 5 THEN 'MS' ELSE 'HS' END,
        'reply-' || ((id * 10 + n) %% %s), FALSE, '',
        CASE WHEN n < attempt_count - votes THEN '100' || n ELSE answer END,
        n >= attempt_count - votes AND correct,
        CASE WHEN n < attempt_count - votes THEN n ELSE attempt_count - votes END
    FROM {Trace._meta.db_table} CROSS JOIN ({_NUMBERS}) numbers
    WHERE run_id = %s AND n < attempt_count ORDER BY id, n
"""


class Solving:
    def __init__(self, prose, replies):
        self.prose, self.replies = prose, replies
        self.answers = dict(Problem.objects.values_list("pk", "answer"))
        texts, now = [prose.reply() for _ in range(10)], timezone.now()
        Reply.objects.bulk_create(
            Reply(f"reply-{n}", "stop", "made-up", 500, 4000, created=now, text=texts[n % 10])
            for n in range(replies)
        )

    def finish(self, run):
        """Gives each of the run's pending traces an outcome."""
        pending = Trace.objects.filter(run=run)
        draws, blocks = list(pending.order_by("pk").values_list("problem", "repeat")), defaultdict(list)
        pending._raw_delete(pending.db)
        for card in Snapshot.load(run.snapshot_id).cards:
            blocks[card.tier, card.domain].append(card.number)
        read = {
            (tier, domain): {each: blocks[each, domain] for each in tiers}
            for tier, tiers in {"ES": [], "MS": ["MS"], "HS": ["MS", "HS"], "fallback": ["MS", "HS"]}.items()
            for domain in DOMAINS
        }
        field = Trace._meta.get_field("cards")
        stored = {place: field.get_db_prep_save(cards, connection) for place, cards in read.items()}
        rows, reads = [], Counter()
        for problem, repeat in draws:
            tier, attempts, votes, chance = self.prose.choice(_EXITS)
            place, correct = (tier, DOMAINS[problem % len(DOMAINS)]), self.prose.random() < chance
            outcome = self.answers[problem] if correct else "-1", correct, attempts, votes
            spent = attempts, 500 * attempts, 4000 * attempts
            rows.append((run.pk, problem, repeat, "solved", *place, *outcome, *spent, stored[place]))
        for place, count in Counter(row[4:6] for row in rows).items():
            reads.update({f"c{number}": count for numbers in read[place].values() for number in numbers})
        insert_rows(Trace, _FIELDS, rows)
        with connection.cursor() as cursor:
            cursor.execute(_ATTEMPTS, [self.replies, run.pk])
        tally = Tally.counted(run).as_json()
        Run.objects.filter(pk=run.pk).update(solved=len(rows), tally=tally, card_reads=reads)
        run.refresh_from_db()
        return run
