// Reads the server's Prometheus text.

// Health checks and the dashboard's own polling are not traffic, unless they lack the key.
const NOT_TRAFFIC = /^\/($|(static|docs|overview|health|metrics|models|jobs)(\/|$))/;
const NO_ACCESS = ["401", "403"];
const SAMPLE = /^(deepcf_requests_total|deepcf_request_seconds_bucket)\{(.*)\} (\S+)/gm;

/** Counts since the server started. `buckets` maps a bound in seconds to the requests within it. */
export function readMetrics(text) {
  const counts = { requests: 0, refusals: 0, denied: 0, failures: 0, buckets: new Map() };
  for (const [, name, labelText, value] of text.matchAll(SAMPLE)) {
    const labels = Object.fromEntries(
      [...labelText.matchAll(/(\w+)="([^"]*)"/g)].map((pair) => pair.slice(1)),
    );
    const denied = NO_ACCESS.includes(labels.status);
    if (NOT_TRAFFIC.test(labels.route) && !denied) continue;
    if (name === "deepcf_requests_total") {
      counts.requests += Number(value);
      if (denied) counts.denied += Number(value);
      if (labels.status >= 500) counts.failures += Number(value);
      else if (labels.status >= 400) counts.refusals += Number(value);
    } else {
      const bound = labels.le === "+Inf" ? Infinity : Number(labels.le);
      counts.buckets.set(bound, (counts.buckets.get(bound) ?? 0) + Number(value));
    }
  }
  return counts;
}

export function difference(later, earlier) {
  return {
    requests: later.requests - earlier.requests,
    refusals: later.refusals - earlier.refusals,
    denied: later.denied - earlier.denied,
    failures: later.failures - earlier.failures,
    buckets: new Map(
      [...later.buckets].map(([bound, count]) => [
        bound,
        count - (earlier.buckets.get(bound) ?? 0),
      ]),
    ),
  };
}

/** The two bounds of the bucket that holds it, since no more is known. Null with no requests. */
export function quantile({ buckets }, share) {
  const wanted = (buckets.get(Infinity) ?? 0) * share;
  const bounds = [...buckets.keys()].sort((one, other) => one - other);
  const at = bounds.findIndex((bound) => buckets.get(bound) >= wanted);
  return wanted > 0 ? { low: bounds[at - 1] ?? 0, high: bounds[at] } : null;
}
