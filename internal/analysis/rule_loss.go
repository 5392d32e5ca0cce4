package analysis

import "slices"

// lossNaN finds a loss that has stayed NaN or infinite. It makes the work of every node worthless.
func lossNaN(s *start) []Finding {
	n := s.divergedRun()
	if n == nil {
		return nil
	}
	since := Span{From: max(n.loss.since, 0), To: s.ended.Sub(n.began).Seconds()}
	wasted := s.trainingIn(n, since)
	evidence := NaNLoss{n.loss.trainer.Unit(), n.loss.first, n.loss.last, n.loss.isInfinite, wasted.gpuSeconds}
	f := n.finding(n.budgeted, Span{From: min(since.From, n.seconds), To: n.seconds}, evidence, wasted.claims)
	f.heldUp = wasted.gpus
	return []Finding{f.urgentIf(true)}
}

// divergedRun returns the first run that saw the loss diverge for good, or nil.
func (s *start) divergedRun() *runReport {
	var first *runReport
	for _, n := range slices.Backward(s.runs) {
		switch {
		case n.loss.hasDiverged():
			first = n
		case n.loss.hasLoss && n.loss.reports == 0 && n.ended().Equal(s.ended):
			return nil // a later recorder saw it recover
		}
	}
	return first
}
