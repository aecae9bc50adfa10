package programs

import "maps"

const (
	// conda-forge has no later CoreDNS than the first of these. The second is the one in samples/dns.
	condaCoreDNSVersion = "1.8.4"
	coreDNSVersion      = "1.12.0"
	javaVersion         = "17"
	mavenVersion        = "3.9"
	// KafkaVersion is that of the image in samples/kafka.
	KafkaVersion = "4.1.0"
)

func init() {
	maps.Copy(catalog, map[string]program{
		"coredns": {
			usable: atLeast(condaCoreDNSVersion, "-version"),
			sources: []source{
				condaPackage{"coredns", condaCoreDNSVersion},
				goModule{module: "github.com/coredns/coredns", version: coreDNSVersion},
			},
		},
		"dig":        debian("bind9-dnsutils"),
		"turnserver": debian("coturn"),
		"kcat":       debian("kcat"),
		"java":       {usable: atLeast(javaVersion+".0", "--version"), sources: []source{condaPackage{"openjdk", javaVersion}}},
		"mvn":        {sources: []source{condaPackage{"maven", mavenVersion}}},
	})
}

// Kafka is the broker and the command-line tools. Its own release adds the last jar too, without which nothing is logged.
var Kafka = Jars{name: "kafka-" + KafkaVersion, artifacts: []artifact{
	{"org.apache.kafka", "kafka_2.13", KafkaVersion},
	{"org.apache.kafka", "kafka-tools", KafkaVersion},
	{"org.apache.logging.log4j", "log4j-slf4j-impl", "2.24.3"},
}}
