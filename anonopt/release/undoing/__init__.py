"""Undo what a plug-in did to its cells, also where another run would not repeat it exactly.

The attackers take a cell as it is written, and so would find nobody in a column that was shifted,
rescaled or renamed. A rehearsal knows whose each row is, and learns the way back from that.
"""
