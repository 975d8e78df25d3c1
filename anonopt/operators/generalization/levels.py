from anonopt.operators.generalization.global_recoding import GlobalRecoding


class Levels(GlobalRecoding):
    recoding = "levels"
