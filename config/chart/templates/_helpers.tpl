{{/* Names are fixed, as a cluster has room for one perpod. */}}

{{- define "perpod.labels" -}}
app.kubernetes.io/name: perpod
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "perpod.selector" -}}
{app.kubernetes.io/name: perpod, app.kubernetes.io/component: {{ . }}}
{{- end }}

{{/* The following take (list $ COMPONENT). */}}

{{- define "perpod.metadata" -}}
{{- $root := first . -}}
name: perpod-{{ last . }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "perpod.labels" $root | nindent 2 }}
  app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "perpod.podMetadata" -}}
{{- $values := get (first .).Values (last .) -}}
labels: {{ merge (include "perpod.selector" (last .) | fromYaml) ($values.podLabels | default dict) | toJson }}
{{- with $values.podAnnotations }}
annotations: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "perpod.podSpec" -}}
{{- $values := get (first .).Values (last .) -}}
serviceAccountName: perpod-{{ last . }}
{{- with (first .).Values.image.pullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- range $field := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "perpod.container" -}}
{{- $root := first . -}}
name: {{ last . }}
image: {{ printf "%s:%s" $root.Values.image.repository ($root.Values.image.tag | default $root.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
{{- with (get $root.Values (last .)).resources }}
resources: {{ toJson . }}
{{- end }}
livenessProbe:
  httpGet: {path: /healthz, port: health}
  timeoutSeconds: 5
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* Takes (list $ GLOB METADATA). Renders the manifests that make generate copied into files/, in the release's namespace and with further metadata. */}}
{{- define "perpod.copies" -}}
{{- $root := first . }}
{{- $metadata := last . }}
{{- range $path, $_ := $root.Files.Glob (index . 1) }}
{{- $text := $root.Files.Get $path | replace "namespace: perpod-system" (printf "namespace: %q" $root.Release.Namespace) }}
{{- $text = replace "-n perpod-system " (printf "-n %s " $root.Release.Namespace) $text }}
{{- range $document := splitList "\n---\n" $text }}
{{- with $object := fromYaml $document }}
{{- $added := merge (dict "labels" (include "perpod.labels" $root | fromYaml)) $metadata }}
---
{{ mergeOverwrite $object (dict "metadata" $added) | toYaml }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
