import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { JobPage, NodeView, PoolSummary, RelayView, SeriesPoint } from "../../pool/admin/admin.js";
import { Card, type Tone } from "../../ui/components.js";
import { count, duration } from "../../ui/format.js";
import { useLive } from "./api.js";
import { Chart, type ChartSeries, sum } from "./chart.js";
import { Figure, Loaded } from "./components.js";
import { JobList, NoJobs } from "./jobs.js";

/** Each range is drawn as 60 points. The value is the seconds per point. */
const RANGES = { "10 minutes": 10, hour: 60, "6 hours": 360, day: 1440 };
type Range = keyof typeof RANGES;

const LATENCY: ChartSeries[] = [
  { label: "p95", tone: "waiting", of: ({ latency }) => latency?.p95 },
  { label: "Median", tone: "busy", of: ({ latency }) => latency?.p50 },
];

export function OverviewScreen({ status }: { status?: PoolSummary }): JSX.Element {
  const [range, setRange] = useState<Range>("10 minutes");
  const step = RANGES[range];
  const series = useLive<SeriesPoint[]>(`series?step=${step}&points=60`, Math.min(step * 200, 30_000));
  const nodes = useLive<NodeView[]>("nodes", 5000).data?.filter(({ connected }) => connected);
  const relays = useLive<RelayView[]>("relays").data;
  const total = (outcome: "result" | "error"): string | undefined =>
    series.data && count(sum(series.data.map((point) => point[outcome])));
  const runners = nodes && sum(nodes.map((node) => node.runners.length));
  const perMinute = 60 / step;
  const rate: ChartSeries[] = [
    { label: "Done", tone: "busy", of: ({ result }) => result * perMinute },
    { label: "Failed", tone: "bad", of: ({ error }) => error * perMinute },
    { label: "Other", tone: "quiet", of: ({ cancelled, expired }) => (cancelled + expired) * perMinute },
  ];

  return (
    <>
      <div class="toolbar">
        <h1>Overview</h1>
        <label class="buttons">
          Last
          <select value={range} onChange={({ currentTarget }) => setRange(currentTarget.value as Range)}>
            {Object.keys(RANGES).map((name) => (
              <option>{name}</option>
            ))}
          </select>
        </label>
      </div>
      <div class="figures">
        <Figure label="Open jobs" note="waiting or running">
          {status && count(status.openJobs)}
        </Figure>
        <Figure label="Done" note={`in the last ${range}`}>
          {total("result")}
        </Figure>
        <Figure label="Failed" note={`in the last ${range}`}>
          {total("error")}
        </Figure>
        <Figure label="Nodes" note={nodes && `with ${runners} ${runners === 1 ? "runner" : "runners"}`}>
          {nodes?.length}
        </Figure>
        <Figure
          label="Relays connected"
          tone={relays && toneOf(relays)}
          note={relays && `${count(sum(relays.map(({ outbox }) => outbox)))} in the outbox`}
        >
          {relays && `${relays.filter(({ connected }) => connected).length} of ${relays.length}`}
        </Figure>
      </div>
      <Loaded live={series}>
        {(points) => (
          <div class="halves">
            <Chart title="Jobs a minute" shape="bars" points={points} series={rate} format={count} />
            <Chart title="Time to result" shape="lines" points={points} series={LATENCY} format={duration} />
          </div>
        )}
      </Loaded>
      <Card title="Latest jobs" aside={<a href="#/jobs">All jobs</a>}>
        <Loaded live={useLive<JobPage>("jobs")}>
          {({ jobs }) => (jobs.length > 0 ? <JobList jobs={jobs.slice(0, 8)} /> : <NoJobs />)}
        </Loaded>
      </Card>
    </>
  );
}

function toneOf(relays: RelayView[]): Tone | undefined {
  if (relays.every(({ connected }) => connected)) return undefined;
  return relays.some(({ connected }) => connected) ? "waiting" : "bad";
}
