{{/* The rule groups, from alerts/*.yaml and .Values.alerts. One group, because later rules read earlier ones. */}}
{{- define "exporter.ruleGroups" -}}
{{- $values := .Values.alerts -}}
{{- if not (regexMatch "^[a-zA-Z_][a-zA-Z0-9_]*$" $values.clusterLabel) -}}
  {{- fail (printf "alerts.clusterLabel: %q is not a label name" $values.clusterLabel) -}}
{{- end -}}
{{- range list $values.clusterLabel "alertname" "severity" "nodepool" "nodeclass" "kind" "provider" -}}
  {{- if hasKey $values.extraLabels . -}}
    {{- fail (printf "alerts.extraLabels.%s: the rules set this label and match on it" .) -}}
  {{- end -}}
{{- end -}}
{{- $rules := list -}}
{{- $names := list -}}
{{- range $path, $_ := .Files.Glob "alerts/*.yaml" -}}
  {{- range $source := $.Files.Get $path | fromYamlArray -}}
    {{- if $source.record -}}
      {{- $expr := include "exporter.ruleText" (list $source.expr $values dict) -}}
      {{- $rules = append $rules (dict "record" $source.record "expr" $expr) -}}
    {{- else -}}
      {{- $names = append $names $source.alert -}}
      {{- with include "exporter.alert" (list $source $values) -}}
        {{- $rules = append $rules (fromJson .) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- range $name, $_ := $values.rules -}}
  {{- if not (has $name $names) -}}
    {{- fail (printf "alerts.rules.%s: there is no such alert. The alerts are %s" $name (join ", " $names)) -}}
  {{- end -}}
{{- end -}}
{{- toYaml (dict "groups" (list (dict "name" "karpenter-health" "rules" $rules))) -}}
{{- end -}}

{{/* One alerting rule as JSON, or nothing if it is switched off. */}}
{{- define "exporter.alert" -}}
{{- $source := index . 0 -}}
{{- $values := index . 1 -}}
{{- $settings := include "exporter.alertSettings" . | fromJson -}}
{{- if $settings.enabled -}}
  {{- $labels := prepend ($source.by | default list) $values.clusterLabel -}}
  {{- $by := join ", " $labels -}}
  {{- $findings := printf "karpenter_health_findings{%s, %s}" $values.jobSelector (toString $source.finding) -}}
  {{- $firing := printf "max by (%s) (ALERTS{alertname=%q, alertstate=\"firing\"})" $by $source.alert -}}
  {{- $words := dict "finding" (printf "max by (%s) (%s)" $by $findings) "causes" "" "firing" $firing -}}
  {{- $_ := set $words "windowSeconds" (include "exporter.seconds" $settings.window) -}}
  {{- $_ := merge $words (pick $settings "threshold" "window") -}}
  {{- with $source.finding -}}
    {{- $query := printf "group by (cause) (last_over_time(karpenter_health_findings{%%s, %s}[%s]))" . $settings.window -}}
    {{- $_ := set $words "causes" (printf "{{ range query (printf %q $own) }} Cause: {{ .Labels.cause }}.{{ end }}" $query) -}}
  {{- end -}}

  {{- $expr := $source.expr -}}
  {{- if ne (toString $source.carried) "false" -}}
    {{- $expr = print $expr "\nor ${firing}\nand on (${cluster}) karpenter_health:watched:seconds < ${windowSeconds}" -}}
    {{- with $source.endedBy -}}
      {{- $expr = printf "%s\nunless on (%s) %s" $expr $by . -}}
    {{- end -}}
  {{- end -}}
  {{- with $source.heldBack -}}
    {{- $own := printf "(%s\n)" (nindent 2 $expr) -}}
    {{- $expr = printf "%s\nunless %s" $own (join "\nunless " .) -}}
    {{- /* Holding back a page that is already out would report it resolved, and send it again later. */ -}}
    {{- if eq $settings.severity "critical" -}}
      {{- $expr = printf "%s\nor %s\nand ${firing}" $expr $own -}}
    {{- end -}}
  {{- end -}}

  {{- /* Matchers for a description's queries. %q keeps a label's value a value. */ -}}
  {{- $variables := "" -}}
  {{- $description := include "exporter.ruleText" (list $source.description $values $words) -}}
  {{- range $name, $parts := dict
      "cluster" (list $values.jobSelector (list $values.clusterLabel))
      "own" (list $values.jobSelector $labels)
      "ownProbe" (list $values.probeJobSelector $labels) -}}
    {{- if contains (print "$" $name) $description -}}
      {{- $format := first $parts | replace "%" "%%" -}}
      {{- $arguments := "" -}}
      {{- range last $parts -}}
        {{- $format = printf "%s, %s=%%q" $format . -}}
        {{- $arguments = printf "%s $labels.%s" $arguments . -}}
      {{- end -}}
      {{- $variables = printf "%s{{ $%s := printf %q%s }}" $variables $name $format $arguments -}}
    {{- end -}}
  {{- end -}}
  {{- $annotations := dict "summary" $source.summary "description" (print $variables $description) -}}
  {{- with $values.runbookBaseUrl -}}
    {{- $_ := set $annotations "runbook_url" (printf "%s/%s.md" (trimSuffix "/" .) $source.alert) -}}
  {{- else -}}
    {{- $_ := set $annotations "runbook" (printf "docs/runbooks/%s.md" $source.alert) -}}
  {{- end -}}
  {{- $ruleLabels := dict "severity" $settings.severity -}}
  {{- range $name, $value := $values.extraLabels }}{{ $_ := set $ruleLabels $name (toString $value) }}{{ end -}}
  {{- range $name, $value := $values.extraAnnotations }}{{ $_ := set $annotations $name (toString $value) }}{{ end -}}

  {{- $expr = include "exporter.ruleText" (list $expr $values $words) -}}
  {{- dict "alert" $source.alert "expr" $expr "for" $settings.for "labels" $ruleLabels "annotations" $annotations | toJson -}}
{{- end -}}
{{- end -}}

{{/* An alert's defaults with the user's overrides, as JSON. */}}
{{- define "exporter.alertSettings" -}}
{{- $source := index . 0 -}}
{{- $settings := merge (dict "enabled" true) $source.settings -}}
{{- $duration := list "^([0-9]+d)?([0-9]+h)?([0-9]+m)?([0-9]+s)?$" "a duration such as 90s or 1h30m" -}}
{{- $forms := dict
    "enabled" (list "^(true|false)$" "true or false")
    "severity" (list "^(info|warning|critical)$" "info, warning or critical")
    "threshold" (list "^[0-9]+(\\.[0-9]+)?(e[+-][0-9]+)?$" "a number")
    "for" $duration
    "window" $duration -}}
{{- range $key, $value := get (index . 1).rules $source.alert | default dict -}}
  {{- $path := printf "alerts.rules.%s.%s" $source.alert $key -}}
  {{- $text := toString $value -}}
  {{- if not (hasKey $settings $key) -}}
    {{- fail (printf "%s: this alert has only %s" $path (keys $settings | sortAlpha | join ", ")) -}}
  {{- else if not (and $text (regexMatch (first (get $forms $key)) $text)) -}}
    {{- fail (printf "%s: %q is not %s" $path $text (last (get $forms $key))) -}}
  {{- else if and (eq $key "window") (eq (include "exporter.seconds" $text) "0") -}}
    {{- fail (printf "%s: must be longer than zero" $path) -}}
  {{- end -}}
  {{- $_ := set $settings $key (ternary (eq $text "true") $text (eq $key "enabled")) -}}
{{- end -}}
{{- toJson $settings -}}
{{- end -}}

{{/* Fills in ${words}. `tpl` would take Prometheus's own templates for Helm's. */}}
{{- define "exporter.ruleText" -}}
{{- $text := index . 0 -}}
{{- $values := index . 1 -}}
{{- $shared := dict
    "cluster" $values.clusterLabel
    "job" $values.jobSelector
    "probeJob" $values.probeJobSelector
    "paging" `alertstate="firing", severity="critical"`
    "controllerDown" `alertname=~"Karpenter(CredentialEndpointDown|ControllerNoLeader)"` -}}
{{- range $word, $value := merge $shared (index . 2) -}}
  {{- $text = replace (printf "${%s}" $word) (toString $value) $text -}}
{{- end -}}
{{- $text -}}
{{- end -}}

{{- define "exporter.seconds" -}}
{{- $total := 0 -}}
{{- range regexFindAll "[0-9]+[dhms]" . -1 -}}
  {{- $unit := get (dict "d" 86400 "h" 3600 "m" 60 "s" 1) (regexFind "[dhms]" .) -}}
  {{- $total = add $total (mul $unit (regexFind "[0-9]+" . | atoi)) -}}
{{- end -}}
{{- $total -}}
{{- end -}}
