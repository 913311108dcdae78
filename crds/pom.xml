<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.gpunode</groupId>
    <artifactId>gpunode</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>gpunode-crds</artifactId>
  <description>The two resources, the journal, reasons and label names</description>

  <dependencies>
    <dependency>
      <groupId>io.fabric8</groupId>
      <artifactId>kubernetes-client-api</artifactId>
    </dependency>
    <dependency>
      <groupId>io.fabric8</groupId>
      <artifactId>generator-annotations</artifactId>
    </dependency>
    <dependency>
      <groupId>com.github.ben-manes.caffeine</groupId>
      <artifactId>caffeine</artifactId>
      <version>3.2.2</version>
    </dependency>
    <dependency>
      <groupId>io.fabric8</groupId>
      <artifactId>crd-generator-api-v2</artifactId>
      <scope>provided</scope>
    </dependency>
  </dependencies>

  <properties>
    <generated>${project.build.outputDirectory}/META-INF/fabric8</generated>
  </properties>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-antrun-plugin</artifactId>
        <executions>
          <execution>
            <id>generate-crds</id>
            <phase>process-classes</phase>
            <goals>
              <goal>run</goal>
            </goals>
            <configuration>
              <target>
                <java classname="dev.gpunode.api.CrdWriter" classpathref="maven.compile.classpath"
                      fork="true" failonerror="true">
                  <jvmarg value="-XX:TieredStopAtLevel=1"/>
                  <sysproperty key="slf4j.internal.verbosity" value="ERROR"/>
                  <arg value="${generated}"/>
                </java>
              </target>
            </configuration>
          </execution>
          <!-- In no phase: 'make crds' names it. -->
          <execution>
            <id>field-reference</id>
            <configuration>
              <target>
                <java classname="dev.gpunode.api.FieldReference" classpathref="maven.compile.classpath"
                      fork="true" failonerror="true">
                  <sysproperty key="slf4j.internal.verbosity" value="ERROR"/>
                  <arg value="${basedir}/../docs/reference/fields.md"/>
                  <arg value="${generated}/gpunodepolicies.gpunode.dev-v1.yml"/>
                  <arg value="${generated}/gpunodes.gpunode.dev-v1.yml"/>
                </java>
              </target>
            </configuration>
          </execution>
          <execution>
            <id>crds-are-current</id>
            <phase>process-test-resources</phase>
            <goals>
              <goal>run</goal>
            </goals>
            <configuration>
              <target>
                <fail message="The CRDs in crds/ are stale. Run 'make crds' and commit the result.">
                  <condition>
                    <not>
                      <and>
                        <filesmatch file1="${generated}/gpunodepolicies.gpunode.dev-v1.yml"
                                    file2="${basedir}/gpunodepolicies.yaml"/>
                        <filesmatch file1="${generated}/gpunodes.gpunode.dev-v1.yml"
                                    file2="${basedir}/gpunodes.yaml"/>
                      </and>
                    </not>
                  </condition>
                </fail>
              </target>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
