"""Items to bytes: the rules that every format's writer shares.

composer.py  what is written when, and whether the output may end as a success
call.py      one call on its way out
part.py      one part on its way out, and what any format can make of its native fields
endings.py   the endings that are failures;  halves.py  characters that are cut in two
base.py      what a format implements
"""
