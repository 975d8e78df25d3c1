from anonopt.operators.generalization.global_recoding import GlobalRecoding


class Cuts(GlobalRecoding):
    recoding = "cuts"
