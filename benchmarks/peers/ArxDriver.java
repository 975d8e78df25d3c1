import java.io.File;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

import org.deidentifier.arx.ARXAnonymizer;
import org.deidentifier.arx.ARXConfiguration;
import org.deidentifier.arx.ARXConfiguration.AnonymizationAlgorithm;
import org.deidentifier.arx.ARXProcessStatistics;
import org.deidentifier.arx.ARXResult;
import org.deidentifier.arx.AttributeType;
import org.deidentifier.arx.AttributeType.Hierarchy;
import org.deidentifier.arx.Data;
import org.deidentifier.arx.DataDefinition;
import org.deidentifier.arx.DataHandle;
import org.deidentifier.arx.criteria.DistinctLDiversity;
import org.deidentifier.arx.criteria.EntropyLDiversity;
import org.deidentifier.arx.criteria.EqualDistanceTCloseness;
import org.deidentifier.arx.criteria.KAnonymity;
import org.deidentifier.arx.criteria.PrivacyCriterion;
import org.deidentifier.arx.criteria.RecursiveCLDiversity;
import org.deidentifier.arx.metric.Metric;
import org.deidentifier.arx.metric.Metric.AggregateFunction;

/**
 * Runs one task in an installed ARX, on one thread, and prints its timings as JSON.
 *
 * <p>Arguments are NAME=VALUE, as arx.py passes and documents them. Quasi-identifier i is given as
 * qi.i and hierarchy.i.
 */
public final class ArxDriver {
    private final Map<String, String> options = new HashMap<>();

    private ArxDriver(String[] arguments) {
        for (String argument : arguments) {
            String[] parts = argument.split("=", 2);
            options.put(parts[0], parts[1]);
        }
    }

    public static void main(String[] arguments) throws Exception {
        new ArxDriver(arguments).run();
    }

    private void run() throws Exception {
        Data data = read();
        List<Double> seconds = new ArrayList<>();
        List<Double> cpuSeconds = new ArrayList<>();
        long peakBytes = 0;
        long checked = 0;
        for (int repeat = 0; repeat < number("repeats"); repeat++) {
            data.getHandle().release();
            long start = System.nanoTime();
            long cpuStart = cpuTime();
            ARXResult result = new ARXAnonymizer().anonymize(data, configuration());
            if (!result.isResultAvailable()) {
                throw new IllegalStateException("ARX found no plan that meets the requirement");
            }
            ARXProcessStatistics statistics = result.getProcessStatistics();
            DataHandle output = null;
            if (isLocal()) {
                output = result.getOutput(false);
                statistics = statistics.merge(result.optimizeIterativeFast(output, roundShare()));
            }
            seconds.add((System.nanoTime() - start) / 1e9);
            cpuSeconds.add((cpuTime() - cpuStart) / 1e9);
            if (repeat == 0) {
                // Later repeats would charge ARX for the garbage of earlier ones.
                peakBytes = peakBytes();
                checked = statistics.getTransformationsChecked();
                (output == null ? result.getOutput(false) : output).save(options.get("out"), ',');
            }
        }
        System.out.println("{\"seconds\": " + seconds + ", \"cpu_seconds\": " + cpuSeconds
                + ", \"peak_bytes\": " + peakBytes + ", \"plans_checked\": " + checked + "}");
    }

    private Data read() throws IOException {
        char separator = options.get("separator").charAt(0);
        Data data = Data.create(new File(options.get("table")), StandardCharsets.UTF_8, separator);
        DataHandle table = data.getHandle();
        DataDefinition roles = data.getDefinition();
        for (int column = 0; column < table.getNumColumns(); column++) {
            roles.setAttributeType(table.getAttributeName(column), AttributeType.INSENSITIVE_ATTRIBUTE);
        }
        for (int i = 0; options.containsKey("qi." + i); i++) {
            File file = new File(options.get("hierarchy." + i));
            roles.setAttributeType(options.get("qi." + i), Hierarchy.create(file, StandardCharsets.UTF_8, ';'));
        }
        if (options.containsKey("l_diversity") || options.containsKey("t_closeness")) {
            roles.setAttributeType(options.get("sensitive"), AttributeType.SENSITIVE_ATTRIBUTE);
        }
        if (options.containsKey("target")) {
            roles.setResponseVariable(options.get("target"), true);
        }
        return data;
    }

    private ARXConfiguration configuration() {
        ARXConfiguration config = ARXConfiguration.create();
        config.addPrivacyModel(new KAnonymity((int) number("k")));
        String sensitive = options.get("sensitive");
        if (options.containsKey("l_diversity")) {
            config.addPrivacyModel(diversity(sensitive, options.get("l_diversity").split("[:,]")));
        }
        if (options.containsKey("t_closeness")) {
            config.addPrivacyModel(new EqualDistanceTCloseness(sensitive, number("t_closeness")));
        }
        config.setQualityModel(objective());
        // Each local round may leave all but its own share of the rows to later rounds.
        config.setSuppressionLimit(isLocal() ? 1 - roundShare() : number("max_suppression"));
        if (options.containsKey("genetic_seconds")) {
            config.setAlgorithm(AnonymizationAlgorithm.BEST_EFFORT_GENETIC);
            config.setHeuristicSearchTimeLimit((int) (number("genetic_seconds") * 1000));
            // By default it stops after 50 generations, whatever time is left.
            config.setGeneticAlgorithmIterations(Integer.MAX_VALUE);
        }
        return config;
    }

    private static PrivacyCriterion diversity(String column, String[] setting) {
        double l = Double.parseDouble(setting[setting.length - 1]);
        return switch (setting.length == 1 ? "distinct" : setting[0]) {
            case "distinct" -> new DistinctLDiversity(column, (int) l);
            case "entropy" -> new EntropyLDiversity(column, l);
            case "recursive" -> new RecursiveCLDiversity(column, Double.parseDouble(setting[1]), (int) l);
            default -> throw new IllegalArgumentException("Unknown l-diversity: " + setting[0]);
        };
    }

    private Metric<?> objective() {
        // 0.5 weighs generalization and suppression alike. 0 makes suppression free, which is what
        // ARX's own application sets for local recoding.
        double balance = isLocal() ? 0 : 0.5;
        return switch (options.get("objective")) {
            // ARX's default is the geometric mean over columns; anonopt's loss is the arithmetic one.
            case "loss" -> Metric.createLossMetric(balance, AggregateFunction.ARITHMETIC_MEAN);
            case "discernibility" -> Metric.createDiscernabilityMetric(false);
            case "classification" -> Metric.createClassificationMetric(balance);
            default -> throw new IllegalArgumentException("Unknown objective: " + options.get("objective"));
        };
    }

    private boolean isLocal() {
        return options.containsKey("local_rounds");
    }

    private double roundShare() {
        return 1 / number("local_rounds");
    }

    private double number(String name) {
        return Double.parseDouble(options.get(name));
    }

    private static long cpuTime() {
        return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
    }

    private static long peakBytes() throws IOException {
        for (String line : Files.readAllLines(Path.of("/proc/self/status"))) {
            if (line.startsWith("VmHWM:")) {
                return Long.parseLong(line.replaceAll("\\D", "")) * 1024;
            }
        }
        throw new IOException("This system does not report peak memory");
    }
}
