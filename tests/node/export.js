// Exports two claims, and an evaluation of each, as `node export.js json|proto SERVICE`.
import { context, trace } from "@opentelemetry/api";
import { OTLPLogExporter } from "@opentelemetry/exporter-logs-otlp-http";
import { OTLPTraceExporter as JsonExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { OTLPTraceExporter as ProtoExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { BatchLogRecordProcessor, LoggerProvider } from "@opentelemetry/sdk-logs";
import { BasicTracerProvider, BatchSpanProcessor } from "@opentelemetry/sdk-trace-base";

const [encoding, service] = process.argv.slice(2);
const resource = resourceFromAttributes({ "service.name": service });
const exporter = encoding === "json" ? new JsonExporter() : new ProtoExporter();
const traces = new BasicTracerProvider({ resource, spanProcessors: [new BatchSpanProcessor(exporter)] });
const logs = new LoggerProvider({
  resource,
  processors: [new BatchLogRecordProcessor({ exporter: new OTLPLogExporter() })],
});

const ids = [];
for (const [confidence, label] of [[0.75, "fail"], [1, "pass"]]) {
  const span = traces.getTracer("test").startSpan("answer", { attributes: { "calibsite.confidence": confidence } });
  logs.getLogger("test").emit({
    eventName: "gen_ai.evaluation.result",
    context: trace.setSpan(context.active(), span),
    attributes: { "gen_ai.evaluation.name": "correctness", "gen_ai.evaluation.score.label": label },
  });
  span.end();
  ids.push(`${span.spanContext().traceId}-${span.spanContext().spanId}`);
}
await logs.shutdown();
await traces.shutdown();
console.log(JSON.stringify(ids));
