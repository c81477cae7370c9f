// Reads the server's Prometheus text.

// Health checks, the dashboard's own polling and requests that reached no route are not traffic.
const NOT_TRAFFIC = /^none$|^\/($|(static|overview|health|metrics|models|jobs)(\/|$))/;
const SAMPLE = /^(deepcf_requests_total|deepcf_request_seconds_bucket)\{(.*)\} (\S+)/gm;

/** Counts since the server started. `buckets` maps a bound in seconds to the requests within it. */
export function readMetrics(text) {
  const counts = { requests: 0, failures: 0, buckets: new Map() };
  for (const [, name, labelText, value] of text.matchAll(SAMPLE)) {
    const labels = Object.fromEntries(
      [...labelText.matchAll(/(\w+)="([^"]*)"/g)].map((pair) => pair.slice(1)),
    );
    if (NOT_TRAFFIC.test(labels.route)) continue;
    if (name === "deepcf_requests_total") {
      counts.requests += Number(value);
      if (labels.status >= 500) counts.failures += Number(value);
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
    failures: later.failures - earlier.failures,
    buckets: new Map(
      [...later.buckets].map(([bound, count]) => [
        bound,
        count - (earlier.buckets.get(bound) ?? 0),
      ]),
    ),
  };
}

/** Interpolated within its bucket, as Prometheus does. Null with no requests. */
export function quantile({ buckets }, share) {
  const wanted = (buckets.get(Infinity) ?? 0) * share;
  let [lower, below] = [0, 0];
  for (const [bound, count] of [...buckets].sort(([one], [other]) => one - other)) {
    if (wanted > 0 && count >= wanted) {
      return bound === Infinity
        ? lower
        : lower + ((bound - lower) * (wanted - below)) / (count - below);
    }
    [lower, below] = [bound, count];
  }
  return null;
}
