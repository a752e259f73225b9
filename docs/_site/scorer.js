// A reader who searches for a word wants the guide to it, before each class that mentions it.
var Scorer = {
  score: ([docname, , , , score]) => score - (docname.startsWith("docs/api/") ? 12 : 0),
  objNameMatch: 25,
  objPartialMatch: 6,
  objPrio: { 0: 15, 1: 5, 2: -5 },
  objPrioDefault: 0,
  title: 15,
  partialTitle: 7,
  term: 5,
  partialTerm: 2,
};
