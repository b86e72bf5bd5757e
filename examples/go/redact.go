// Redact prints standard input with the matches of some regexes masked.
//
//	redact 127.0.0.1:50051 '\d{4}' '\S+@\S+' < notes.txt
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"math"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	pb "warpstring/v1"
)

const batchBytes = 2 << 20

func main() {
	log.SetFlags(0)
	if len(os.Args) < 3 {
		log.Fatal("usage: redact ADDRESS REGEX... < FILE")
	}
	// Without the last option, gRPC refuses any reply over 4 MiB.
	conn, err := grpc.Dial(os.Args[1], grpc.WithInsecure(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	client := pb.NewStringServiceClient(conn)

	steps := []*pb.Step{{Kind: &pb.Step_Replace{Replace: &pb.Replace{
		Patterns:     &pb.Patterns{Regexes: os.Args[2:]},
		Replacements: []*pb.Replacement{{Kind: &pb.Replacement_Mask{Mask: "*"}}},
	}}}}
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, math.MaxInt32)
	out := bufio.NewWriter(os.Stdout)
	for rows := readBatch(lines); len(rows) > 0; rows = readBatch(lines) {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		reply, err := client.Transform(ctx,
			&pb.TransformRequest{Input: &pb.Rows{Blobs: rows}, Steps: steps})
		cancel()
		if err != nil {
			log.Fatal(describe(status.Convert(err)))
		}
		for _, row := range reply.Output.Blobs {
			fmt.Fprintf(out, "%s\n", row)
		}
		if err := out.Flush(); err != nil {
			log.Fatal(err)
		}
	}
}

// readBatch gathers lines, because a call for each would spend its time on round trips.
func readBatch(lines *bufio.Scanner) (rows [][]byte) {
	for size := 0; size < batchBytes && lines.Scan(); size += len(lines.Bytes()) + 1 {
		rows = append(rows, []byte(lines.Text()))
	}
	if err := lines.Err(); err != nil {
		log.Fatal(err)
	}
	return rows
}

func describe(failure *status.Status) string {
	for _, detail := range failure.Details() {
		if detail, ok := detail.(*pb.ErrorDetail); ok {
			return detail.Reason + ": " + failure.Message()
		}
	}
	return failure.Message()
}
